#ifndef GRPC_RETRY_SRC_OPTIONS_NAME_TABLE_H_
#define GRPC_RETRY_SRC_OPTIONS_NAME_TABLE_H_

#include <optional>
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
    if (service.empty() && method.empty()) {
      return channel_ ? *channel_ : channel_.emplace();
    }
    return values_[absl::StrCat(service, "/", method)];
  }

  // The most specific value for "/service/method", or null. It allocates
  // nothing.
  const T* Find(absl::string_view path) const {
    if (!values_.empty()) {
      path = absl::StripPrefix(path, "/");
      auto found = values_.find(path);
      if (found == values_.end()) {
        found = values_.find(path.substr(0, path.rfind('/') + 1));
      }
      if (found != values_.end()) return &found->second;
    }
    return channel_ ? &*channel_ : nullptr;
  }

 private:
  absl::flat_hash_map<std::string, T> values_;
  std::optional<T> channel_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_NAME_TABLE_H_
