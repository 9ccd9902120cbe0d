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

// People copy names from a call's path, as in "/pkg.Store/Get", and often take
// the slash before one along.
inline absl::string_view WithoutSlash(absl::string_view name) {
  // A lone slash stays, or it would turn into the name of every method.
  return name == "/" ? name : absl::StripPrefix(name, "/");
}

// Values for a method, a service or the whole channel. A name may have a slash
// before it.
template <typename T>
class NameTable {
 public:
  // An empty `method` names the service, and an empty `service` the channel.
  // Returns the value that the name already had, or a new default one.
  T& At(absl::string_view service, absl::string_view method) {
    if (service.empty() && method.empty()) {
      return channel_ ? *channel_ : channel_.emplace();
    }
    return values_[KeyOf(service, method)];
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

  const T* Find(absl::string_view service, absl::string_view method) const {
    return Find("/" + KeyOf(service, method));
  }

  // Whether that very name has a value.
  bool Has(absl::string_view service, absl::string_view method) const {
    return service.empty() && method.empty()
               ? channel_.has_value()
               : values_.contains(KeyOf(service, method));
  }
  // Whether it has a value for any service or method.
  bool has_names() const { return !values_.empty(); }

  // Calls `visit(service, method, value)` for each name, in no order.
  template <typename Visit>
  void ForEach(Visit visit) const {
    if (channel_) visit(absl::string_view(), absl::string_view(), *channel_);
    for (const auto& [name, value] : values_) {
      const absl::string_view whole = name;
      const size_t slash = whole.rfind('/');
      visit(whole.substr(0, slash), whole.substr(slash + 1), value);
    }
  }

 private:
  static std::string KeyOf(absl::string_view service,
                           absl::string_view method) {
    return absl::StrCat(WithoutSlash(service), "/", WithoutSlash(method));
  }

  absl::flat_hash_map<std::string, T> values_;
  std::optional<T> channel_;
};

// A value for each name of either table: `merge` of the two that apply to it.
// One of those may be null.
template <typename T, typename Merge>
NameTable<T> MergeTables(const NameTable<T>& one, const NameTable<T>& other,
                         Merge merge) {
  NameTable<T> merged;
  for (const NameTable<T>* table : {&one, &other}) {
    table->ForEach(
        [&](absl::string_view service, absl::string_view method, const T&) {
          merged.At(service, method) =
              merge(one.Find(service, method), other.Find(service, method));
        });
  }
  return merged;
}

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_NAME_TABLE_H_
