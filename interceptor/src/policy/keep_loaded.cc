#include <dlfcn.h>

#include "grpc_retry/policy.h"

namespace grpc_retry::internal {

// A reference that is never closed keeps the object. The program itself is
// never unloaded, and may not be found by its name.
bool KeepLoaded(const bool& flag_in_the_object) {
  Dl_info object;
  if (dladdr(&flag_in_the_object, &object) != 0 &&
      dlopen(object.dli_fname, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD) !=
          nullptr) {
    return true;
  }
  dlerror();  // Leaves no error for the program's next look.
  return false;
}

}  // namespace grpc_retry::internal
