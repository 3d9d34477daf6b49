/* ONNX Runtime as a service, whose program is a pt_ort_session. */
#ifndef PYTENSOR_RUN_ORT_INVOKE_H
#define PYTENSOR_RUN_ORT_INVOKE_H

#include "run/service.h"

PT_RUN_INTERNAL const pt_service *pt_ort_service(void);

/* Those of a session on the CPU. */
PT_RUN_INTERNAL pt_traits pt_ort_traits(void);

#endif
