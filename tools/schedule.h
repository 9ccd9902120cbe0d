#ifndef GRPC_RETRY_TOOLS_SCHEDULE_H_
#define GRPC_RETRY_TOOLS_SCHEDULE_H_

#include <iosfwd>
#include <string>

#include "interceptor/src/options/settings.h"

namespace grpc_retry::internal {

// Prints the range of each delay of a call that always fails, alone on a new
// channel, and their worst-case total. `method` must have a rule.
void PrintSchedule(const Settings& settings, const std::string& method,
                   std::ostream& out);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_TOOLS_SCHEDULE_H_
