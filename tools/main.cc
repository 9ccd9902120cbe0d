// The grpc-retry command.
#include <getopt.h>

#include <array>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/config/findings.h"
#include "tools/commands.h"

namespace grpc_retry::internal {
namespace {

constexpr char kHelp[] =
    R"(Checks and explains gRPC service configs, as grpc-retry reads them.

Usage:
  grpc-retry check [--strict] [--descriptor-set FILE] FILE...
  grpc-retry explain [--json] FILE /pkg.Service/Method

check prints each file's errors and warnings.
  --strict               Fail on warnings too.
  --descriptor-set FILE  Warn of services and methods that do not exist. List
                         the methods that have no rule, and those that are
                         retried or hedged with no idempotency_level. Make the
                         file with protoc --descriptor_set_out=FILE.

explain shows the entry that applies to a method, and its delays.
  --json                 Print only that entry, or {} if none applies.

Exit codes: 0 for success, 1 for a bad file, 2 for a bad command line.
)";

int BadUsage(const std::string& problem) {
  std::cerr << "grpc-retry: " << problem << "\nSee grpc-retry --help.\n";
  return kExitBadUsage;
}

int Dispatch(const std::vector<std::string>& words, const Flags& flags) {
  if (words.empty()) return BadUsage("give a command: check or explain");
  if (words[0] == "check") {
    if (flags.json) return BadUsage("--json is for explain");
    if (words.size() < 2) return BadUsage("check needs a file");
    return Check({words.begin() + 1, words.end()}, flags);
  }
  if (words[0] != "explain") {
    return BadUsage(Quote(words[0]) +
                    " is not a command: use check or explain");
  }
  if (flags.strict || flags.descriptor_set) {
    return BadUsage("--strict and --descriptor-set are for check");
  }
  if (words.size() != 3) return BadUsage("explain needs a file and a method");
  const std::vector<std::string> parts =
      absl::StrSplit(words[2], '/', absl::SkipEmpty());
  if (parts.size() != 2) {
    return BadUsage(Quote(words[2]) +
                    " is not a method of the form /pkg.Service/Method");
  }
  return Explain(words[1], "/" + parts[0] + "/" + parts[1], flags);
}

int Run(int argc, char** argv) {
  const std::array<option, 5> known = {{
      {"help", no_argument, nullptr, 'h'},
      {"strict", no_argument, nullptr, 's'},
      {"json", no_argument, nullptr, 'j'},
      {"descriptor-set", required_argument, nullptr, 'd'},
      {},
  }};
  Flags flags;
  for (;;) {
    switch (getopt_long(argc, argv, "h", known.data(), nullptr)) {
      case -1:
        return Dispatch({argv + optind, argv + argc}, flags);
      case 'h':
        std::cout << kHelp;
        return kExitOk;
      case 's':
        flags.strict = true;
        break;
      case 'j':
        flags.json = true;
        break;
      case 'd':
        flags.descriptor_set = optarg;
        break;
      default:  // getopt_long has named the flag.
        return BadUsage("bad flag");
    }
  }
}

}  // namespace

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
