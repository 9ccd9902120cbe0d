#ifndef GRPC_RETRY_SRC_OPTIONS_NAME_TABLE_H_
#define GRPC_RETRY_SRC_OPTIONS_NAME_TABLE_H_

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace grpc_retry::internal {

// Values for a method, a service or the whole channel.
template <typename T>
class NameTable {
 public:
  // An empty `method` names the service, and an empty `service` the channel.
  // Returns the value that the name already had, or a new default one.
  T& At(absl::string_view service, absl::string_view method) {
    if (service.empty() && method.empty()) return values_[""];
    return values_[absl::StrCat(service, "/", method)];
  }

  // The most specific value for "/service/method", or null. It allocates
  // nothing.
  const T* Find(absl::string_view path) const {
    path = absl::StripPrefix(path, "/");
    const absl::string_view service = path.substr(0, path.rfind('/') + 1);
    for (const absl::string_view key : {path, service, absl::string_view()}) {
      const auto found = values_.find(key);
      if (found != values_.end()) return &found->second;
    }
    return nullptr;
  }

 private:
  absl::flat_hash_map<std::string, T> values_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_NAME_TABLE_H_
