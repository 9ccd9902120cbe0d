// Most unknown keys are harmless, and only get a warning. But a slip in a key
// that limits how often a call runs would silently lift the limit, so such a
// slip is an error.
#ifndef GRPC_RETRY_SRC_CONFIG_SLIPS_H_
#define GRPC_RETRY_SRC_CONFIG_SLIPS_H_

#include <optional>
#include <string>

#include "google/protobuf/descriptor.h"
#include "interceptor/src/config/json.h"

namespace grpc_retry::internal {

// What is wrong, if the unknown `key` of `object` is such a slip. The text
// continues a sentence whose subject is the key. The known keys of `object`,
// which is a `type`, must be in camelCase already.
std::optional<std::string> DescribeSlip(
    const std::string& key, const JsonObject& object,
    const google::protobuf::Descriptor& type);

// Whether `value` is a way to say no, such as "false" or 0. Ignoring such a
// value for a key that is off by default does what its author meant.
bool MeansNo(const JsonValue& value);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_SLIPS_H_
