// What the program's own .proto files say of a method, named as
// "/pkg.Store/Get".
// A name that has been asked about before takes no lock.
#ifndef GRPC_RETRY_SRC_OPTIONS_METHOD_DESCRIPTOR_H_
#define GRPC_RETRY_SRC_OPTIONS_METHOD_DESCRIPTOR_H_

#include "absl/strings/string_view.h"
#include "google/protobuf/descriptor.pb.h"

namespace grpc_retry::internal {

// Whether the method's descriptor is compiled into the program.
bool IsKnownMethod(absl::string_view path);

// Whether it has an `idempotency_level`, or a `google.api.http` option with
// `get`.
bool DeclaresIdempotency(const google::protobuf::MethodOptions& options);
bool DeclaresIdempotency(absl::string_view path);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_METHOD_DESCRIPTOR_H_
