// The grpc-retry command.
#include <getopt.h>

#include <algorithm>
#include <array>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/findings.h"
#include "tools/commands.h"

namespace grpc_retry::internal {
namespace {

constexpr char kHelp[] =
    R"(Checks, explains and simulates gRPC service configs, as grpc-retry reads them.

Usage:
  grpc-retry check [--strict] [--descriptor-set FILE] FILE...
  grpc-retry explain [--json] [--descriptor-set FILE] FILE /pkg.Service/Method
  grpc-retry simulate [FLAG...] FILE /pkg.Service/Method

check prints each file's errors and warnings.
  --strict               Fail on warnings too.
  --descriptor-set FILE  Warn of services and methods that do not exist. List
                         the methods that have no rule, those that the preset
                         does not repeat, and those that are retried or hedged
                         without being declared idempotent. Make the file with
                         protoc --descriptor_set_out=FILE.

explain shows the rule in force for a method, whether the method is declared
safe to repeat, and its delays.
  --json                 Print only that rule as an entry, or {} if it has none.
  --descriptor-set FILE  Count what the method's .proto file declares.

simulate makes unary calls under the file, in fake time, to pretended servers
that answer in 5 ms and fail with UNAVAILABLE. One seed gives one result.
  --scenario NAME        One of these, with their defaults:
      flaky              15% of attempts fail. 20 s at 1000 calls a second.
      restart            The server is down for 4 s. 12 s at 50.
      outage             The server is down for 60 s. 120 s at 100.
      slow-tail          2% of attempts take 200 ms. 10 s at 1000.
      spike              For 2 s the load is twice the server's capacity, and
                         otherwise 70% of it. 15 s at 350.
      sick-backend       The first backend of three fails. 22 s at 300.
  --calls N              How many calls to make.
  --rate N               Calls a second.
  --failure-rate SHARE   From 0 to 1, for flaky, slow-tail and sick-backend.
  --down-for DURATION    Such as 30s, for restart and outage.
  --deadline DURATION    The caller's own. 10s by default.
  --seed N               1 by default.
  --descriptor-set FILE  Count what the method's .proto file declares.
  --compare FILE         Put a second file through the same.
  --svg FILE             Write the timeline as a picture.
  --json                 Print the figures as JSON.

Exit codes: 0 for success, 1 for a bad file, 2 for a bad command line.
)";

struct KnownFlag {
  const char* name;
  int has_value;
  absl::string_view commands;
};
constexpr std::array<KnownFlag, 13> kFlags = {{
    {"help", no_argument, ""},
    {"strict", no_argument, "check"},
    {"descriptor-set", required_argument, "check, explain and simulate"},
    {"json", no_argument, "explain and simulate"},
    {"scenario", required_argument, "simulate"},
    {"calls", required_argument, "simulate"},
    {"rate", required_argument, "simulate"},
    {"failure-rate", required_argument, "simulate"},
    {"down-for", required_argument, "simulate"},
    {"deadline", required_argument, "simulate"},
    {"seed", required_argument, "simulate"},
    {"compare", required_argument, "simulate"},
    {"svg", required_argument, "simulate"},
}};

int Dispatch(const std::vector<std::string>& words, const Flags& flags) {
  if (words.empty())
    return BadUsage("give a command: check, explain or simulate");
  const std::string& command = words[0];
  if (command != "check" && command != "explain" && command != "simulate") {
    return BadUsage(Quote(command) +
                    " is not a command: use check, explain or simulate");
  }
  for (const KnownFlag& flag : kFlags) {
    if (flags.Value(flag.name) && !absl::StrContains(flag.commands, command)) {
      return BadUsage(absl::StrCat("--", flag.name, " is for ", flag.commands));
    }
  }
  if (command == "check") {
    if (words.size() < 2) return BadUsage("check needs a file");
    return Check({words.begin() + 1, words.end()}, flags);
  }
  if (words.size() != 3)
    return BadUsage(command + " needs a file and a method");
  const std::vector<std::string> parts =
      absl::StrSplit(words[2], '/', absl::SkipEmpty());
  if (parts.size() != 2) {
    return BadUsage(Quote(words[2]) +
                    " is not a method of the form /pkg.Service/Method");
  }
  return (command == "explain" ? Explain : Simulate)(
      words[1], "/" + parts[0] + "/" + parts[1], flags);
}

int Run(int argc, char** argv) {
  std::array<option, kFlags.size() + 1> options{};
  // A flag may be cut short, as in "check --s", so those of simulate must not
  // compete with those of the other commands.
  const bool simulates =
      std::count(argv, argv + argc, absl::string_view("simulate")) > 0;
  size_t count = 0;
  for (const KnownFlag& flag : kFlags) {
    if (!simulates && flag.commands == "simulate") continue;
    options[count++] = {flag.name, flag.has_value, nullptr, 0};
  }
  Flags flags;
  for (;;) {
    int index = 0;  // It stays at "help" for -h.
    const int found = getopt_long(argc, argv, "h", options.data(), &index);
    if (found == -1) return Dispatch({argv + optind, argv + argc}, flags);
    if (found == '?') return BadUsage("bad flag");  // getopt_long has named it.
    if (index == 0) {
      std::cout << kHelp;
      return kExitOk;
    }
    flags.given[options[index].name] = optarg != nullptr ? optarg : "";
  }
}

}  // namespace

int BadUsage(absl::string_view problem) {
  std::cerr << "grpc-retry: " << problem << "\nSee grpc-retry --help.\n";
  return kExitBadUsage;
}

void PrintErrors(const absl::Status& errors) {
  for (const absl::string_view line : absl::StrSplit(errors.message(), '\n')) {
    std::cerr << (absl::StartsWith(line, kWarningMark) ? "" : "error: ") << line
              << "\n";
  }
}

void PrintWarnings(const std::vector<std::string>& warnings) {
  for (const std::string& line : warnings) {
    std::cerr << "warning: " + line + "\n";
  }
}

}  // namespace grpc_retry::internal

int main(int argc, char** argv) {
  const int code = grpc_retry::internal::Run(argc, argv);
  if (std::cout.flush()) return code;
  std::cerr << "grpc-retry: cannot write to standard output\n";
  return grpc_retry::internal::kExitBadInput;
}
