#include "pytensor/base.h"

#define TEXT(x) #x
#define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *pt_version(void) {
  return DOTTED(PT_VERSION_MAJOR, PT_VERSION_MINOR, PT_VERSION_PATCH);
}
