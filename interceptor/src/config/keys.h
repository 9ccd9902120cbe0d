// Whose each key of config.proto is. A new field is ours, and a wrong value in
// it is an error.
#ifndef GRPC_RETRY_SRC_CONFIG_KEYS_H_
#define GRPC_RETRY_SRC_CONFIG_KEYS_H_

#include <string>

#include "absl/strings/string_view.h"
#include "google/protobuf/descriptor.h"

namespace grpc_retry::internal {

// Whether gRPC enforces this field of the config or of an entry.
bool IsPassedOn(const google::protobuf::FieldDescriptor& field);

// Whether gRPC's own schema has it.
bool IsStandard(const google::protobuf::FieldDescriptor& field);

// Whether a wrong value is only a warning, and is left out. These fields tune
// the channel, and no call runs twice for the lack of one.
bool IsLenient(const google::protobuf::FieldDescriptor& field);

// In lower case, with nothing between the words.
std::string Fold(absl::string_view key);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_KEYS_H_
