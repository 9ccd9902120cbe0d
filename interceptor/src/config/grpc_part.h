// The part of a service config that gRPC enforces, rather than this library.
#ifndef GRPC_RETRY_SRC_CONFIG_GRPC_PART_H_
#define GRPC_RETRY_SRC_CONFIG_GRPC_PART_H_

#include <string>

#include "interceptor/src/config/config.h"
#include "interceptor/src/config/findings.h"

namespace grpc_retry::internal {

// That part of `config`, as JSON. It is an error if gRPC rejects it, since
// every call on the channel would then fail.
std::string CheckedGrpcPart(const Config& config, const Place& root);

// Two such parts, merged field by field for each name. Where they differ the
// arguments' wins, and a line on standard error says so.
std::string MergeGrpcParts(const std::string& from_options,
                           const std::string& from_arguments);

// That part of a config that ParseConfig refuses. Text that is not even JSON is
// left for gRPC to complain about.
std::string UncheckedGrpcPart(const std::string& json);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_GRPC_PART_H_
