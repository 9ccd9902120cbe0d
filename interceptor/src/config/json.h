// JSON text, to and from Protobuf's generic values.
#ifndef GRPC_RETRY_SRC_CONFIG_JSON_H_
#define GRPC_RETRY_SRC_CONFIG_JSON_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/struct.pb.h"

namespace grpc_retry::internal {

using JsonObject = google::protobuf::Struct;
using JsonValue = google::protobuf::Value;

inline constexpr size_t kLargestConfig = size_t{4} << 20;

// Reads standard JSON in UTF-8, within the limits of a config. An error names
// the cause and, where it can, the line.
absl::StatusOr<JsonObject> ReadJson(absl::string_view text);

// A value of no kind if there is no such key.
const JsonValue& Member(const JsonObject& object, absl::string_view key);

// Parses `object` as a message of some schema. It reads only camelCase keys.
bool ConvertJson(const JsonObject& object, google::protobuf::Message& message);

// On one line.
std::string ToJson(const google::protobuf::Message& message);

// For an error message: short, and safe to print.
std::string DescribeJson(const JsonValue& value);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_JSON_H_
