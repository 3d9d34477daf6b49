/* Wheels that are written in Rust need this one function of Windows 10, and Wine 8 lacks it. */
#include <windows.h>

BOOLEAN NTAPI SystemFunction036(PVOID data, ULONG size_bytes); /* RtlGenRandom */

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size_bytes) {
  return SystemFunction036(data, (ULONG)size_bytes);
}
