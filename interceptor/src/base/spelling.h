#ifndef GRPC_RETRY_SRC_BASE_SPELLING_H_
#define GRPC_RETRY_SRC_BASE_SPELLING_H_

#include <cstddef>

#include "absl/strings/string_view.h"

namespace grpc_retry::internal {

// How many single-character changes turn one text into the other, in any letter
// case. It takes quadratic time.
size_t EditDistance(absl::string_view a, absl::string_view b);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_BASE_SPELLING_H_
