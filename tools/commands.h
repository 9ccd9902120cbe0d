// The subcommands of grpc-retry. Each prints, and returns its exit code.
#ifndef GRPC_RETRY_TOOLS_COMMANDS_H_
#define GRPC_RETRY_TOOLS_COMMANDS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace grpc_retry::internal {

inline constexpr int kExitOk = 0;
inline constexpr int kExitBadInput = 1;
inline constexpr int kExitBadUsage = 2;

struct Flags {
  bool strict = false;
  bool json = false;
  std::optional<std::string> descriptor_set;
};

int Check(const std::vector<std::string>& files, const Flags& flags);
int Explain(const std::string& file, const std::string& method,
            const Flags& flags);

// To standard error.
void PrintErrors(const absl::Status& errors);
void PrintWarnings(const std::vector<std::string>& warnings);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_TOOLS_COMMANDS_H_
