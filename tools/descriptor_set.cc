#include "tools/descriptor_set.h"

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.pb.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/config.h"
#include "interceptor/src/options/method_descriptor.h"

namespace grpc_retry::internal {

absl::StatusOr<Services> ReadServices(const std::string& path) {
  constexpr size_t kLargest = size_t{256} << 20;
  const absl::StatusOr<std::string> bytes = ReadFile(path, kLargest + 1);
  if (!bytes.ok()) return bytes.status();
  google::protobuf::FileDescriptorSet set;
  if (bytes->size() > kLargest || !set.ParseFromString(*bytes) ||
      set.file().empty()) {
    return absl::InvalidArgumentError(
        Escape(path) +
        ": is not a descriptor set of at most 256 MiB; make one with protoc "
        "--descriptor_set_out");
  }
  Services services;
  for (const auto& file : set.file()) {
    for (const auto& service : file.service()) {
      auto& methods = services[absl::StrCat(
          file.package(), file.package().empty() ? "" : ".", service.name())];
      for (const auto& method : service.method()) {
        methods.names.emplace_back(method.name());
        if (DeclaresIdempotency(method.options())) {
          methods.idempotent.emplace(method.name());
        }
      }
    }
  }
  return services;
}

void DeclareIdempotent(const Services& services, Options& options) {
  for (const auto& [service, methods] : services) {
    for (const std::string& method : methods.idempotent)
      options.SetIdempotent(service, method);
  }
}

}  // namespace grpc_retry::internal
