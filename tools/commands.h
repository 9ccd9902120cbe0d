// The subcommands of grpc-retry. Each prints, and returns its exit code.
#ifndef GRPC_RETRY_TOOLS_COMMANDS_H_
#define GRPC_RETRY_TOOLS_COMMANDS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace grpc_retry::internal {

inline constexpr int kExitOk = 0;
inline constexpr int kExitBadInput = 1;
inline constexpr int kExitBadUsage = 2;

// The flags that were given, by their long names.
struct Flags {
  // An empty text for a flag that takes no value.
  std::optional<std::string> Value(const std::string& name) const {
    const auto found = given.find(name);
    return found != given.end() ? std::optional(found->second) : std::nullopt;
  }

  std::map<std::string, std::string> given;
};

int Check(const std::vector<std::string>& files, const Flags& flags);
int Explain(const std::string& file, const std::string& method,
            const Flags& flags);
int Simulate(const std::string& file, const std::string& method,
             const Flags& flags);

// To standard error.
int BadUsage(absl::string_view problem);
void PrintErrors(const absl::Status& errors);
void PrintWarnings(const std::vector<std::string>& warnings);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_TOOLS_COMMANDS_H_
