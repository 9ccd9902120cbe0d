// What a file from protoc --descriptor_set_out says of a program's methods.
#ifndef GRPC_RETRY_TOOLS_DESCRIPTOR_SET_H_
#define GRPC_RETRY_TOOLS_DESCRIPTOR_SET_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "grpc_retry/options.h"

namespace grpc_retry::internal {

struct Methods {
  std::vector<std::string> names;
  std::set<std::string> idempotent;  // By their own declaration.
};
using Services = std::map<std::string, Methods>;

absl::StatusOr<Services> ReadServices(const std::string& path);

// The library reads declarations from the descriptors that are compiled into a
// program. This command has none of those, so it declares them in the options.
void DeclareIdempotent(const Services& services, Options& options);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_TOOLS_DESCRIPTOR_SET_H_
