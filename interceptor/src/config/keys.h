// Whose each key of config.proto is. A new field is ours, and is lenient.
#ifndef GRPC_RETRY_SRC_CONFIG_KEYS_H_
#define GRPC_RETRY_SRC_CONFIG_KEYS_H_

#include "google/protobuf/descriptor.h"

namespace grpc_retry::internal {

// Whether gRPC enforces this field of the config or of an entry.
bool IsPassedOn(const google::protobuf::FieldDescriptor& field);

// Whether gRPC's own schema has it.
bool IsStandard(const google::protobuf::FieldDescriptor& field);

// The first release took these for unknown keys, and loaded a file whatever
// their values. So a wrong value is a warning, and is left out.
bool IsLenient(const google::protobuf::FieldDescriptor& field);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_KEYS_H_
