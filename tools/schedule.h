#ifndef GRPC_RETRY_TOOLS_SCHEDULE_H_
#define GRPC_RETRY_TOOLS_SCHEDULE_H_

#include <iosfwd>

#include "proto/grpc_retry/v1/config.pb.h"

namespace grpc_retry::internal {

// Prints the range of each delay of a call that always fails, and their
// worst-case total. `entry` must have a valid retry policy.
void PrintSchedule(const v1::MethodConfig& entry, std::ostream& out);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_TOOLS_SCHEDULE_H_
