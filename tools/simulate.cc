#include <algorithm>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <iostream>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "interceptor/src/base/instant.h"
#include "interceptor/src/base/text.h"
#include "interceptor/src/options/repeatability.h"
#include "interceptor/src/options/settings.h"
#include "tools/commands.h"
#include "tools/descriptor_set.h"
#include "tools/report.h"

namespace grpc_retry::internal {
namespace {

bool ReadValue(const std::string& text, double& value) {
  return absl::SimpleAtod(text, &value);
}
bool ReadValue(const std::string& text, int64_t& value) {
  return absl::SimpleAtoi(text, &value);
}
bool ReadValue(const std::string& text, uint64_t& value) {
  return absl::SimpleAtoi(text, &value);
}
bool ReadValue(const std::string& text, absl::Duration& value) {
  return absl::ParseDuration(text, &value);
}

// Reads the flags that have values, and keeps the first error.
class FlagReader {
 public:
  explicit FlagReader(const Flags& flags) : flags_(flags) {}

  template <typename T>
  void Read(const char* name, T least, T most, const char* range, T& value) {
    const std::optional<std::string> text = flags_.Value(name);
    if (!text || (ReadValue(*text, value) && value >= least && value <= most))
      return;
    Fail(absl::StrCat("--", name, " must be ", range, ", got ", Quote(*text)));
  }
  // For a setting that only some scenarios have.
  template <typename T>
  void Read(const char* name, T least, T most, const char* range,
            std::optional<T>& value) {
    if (value) return Read(name, least, most, range, *value);
    if (flags_.Value(name)) Fail(absl::StrCat("this scenario has no --", name));
  }
  const absl::Status& status() const { return status_; }

 private:
  void Fail(const std::string& text) {
    status_.Update(absl::InvalidArgumentError(text));
  }

  const Flags& flags_;
  absl::Status status_;
};

absl::StatusOr<Scenario> ReadScenario(const Flags& flags) {
  const std::string name = flags.Value("scenario").value_or("flaky");
  const auto all = AllScenarios();
  const auto* const usual =
      std::find_if(all.begin(), all.end(),
                   [&](const Scenario& each) { return each.name == name; });
  if (usual == all.end()) {
    return absl::InvalidArgumentError(absl::StrCat(
        Quote(name), " is not a scenario: use one of ",
        absl::StrJoin(all, ", ", [](std::string* out, const Scenario& each) {
          absl::StrAppend(out, each.name);
        })));
  }
  Scenario scenario = *usual;
  FlagReader reader(flags);
  reader.Read("rate", 1.0, 1e5, "from 1 to 100000", scenario.rate);
  reader.Read("failure-rate", 0.0, 1.0, "from 0 to 1", scenario.failure_rate);
  reader.Read("down-for", absl::Milliseconds(1), absl::Hours(1),
              "a duration from 1ms to 1h", scenario.down_for);
  reader.Read("deadline", absl::Milliseconds(1), absl::Hours(1),
              "a duration from 1ms to 1h", scenario.deadline);
  reader.Read<uint64_t>("seed", 0, UINT64_MAX, "a whole number", scenario.seed);
  if (!reader.status().ok()) return reader.status();
  // A longer trouble gets a longer run.
  const double seconds =
      static_cast<double>(usual->calls) / usual->rate *
      std::max(1.0, usual->down_for ? absl::FDivDuration(*scenario.down_for,
                                                         *usual->down_for)
                                    : 1);
  constexpr int64_t kMostCalls = 100'000'000;
  scenario.calls =
      std::min<int64_t>(std::llround(seconds * scenario.rate), kMostCalls);
  reader.Read<int64_t>("calls", 1, kMostCalls, "from 1 to 100000000",
                       scenario.calls);
  if (!reader.status().ok()) return reader.status();
  return scenario;
}

absl::StatusOr<Figures> SimulateFile(const Scenario& scenario,
                                     const std::string& file,
                                     const std::string& method,
                                     const Services& services) {
  absl::StatusOr<Options> options = LoadConfig(file);
  if (!options.ok()) return options.status();
  DeclareIdempotent(services, *options);
  const Settings& settings = Settings::Of(*options);
  const Rule* const rule = settings.FindRule(method);
  if (rule == nullptr) {
    PrintWarnings(
        {absl::StrCat(Escape(file), ": no rule for ", Escape(method))});
  } else if (RepeatabilityOf(settings, method, {*rule}) ==
             Repeatability::kUndeclared) {
    PrintWarnings({absl::StrCat(
        Escape(file), ": ", Escape(method),
        " is not declared safe to repeat, so an attempt that may have run is "
        "not retried. If its .proto file declares it, give --descriptor-set")});
  }
  Instant next_line = Instant::Now() + absl::Seconds(2);
  absl::StatusOr<Figures> figures =
      RunScenario(scenario, *options, method, [&](int64_t calls) {
        if (Instant::Now() < next_line) return;
        next_line = Instant::Now() + absl::Seconds(2);
        std::cerr << Escape(file) << ": " << calls << " of " << scenario.calls
                  << " calls\n";
      });
  if (figures.ok()) return figures;
  return absl::Status(
      figures.status().code(),
      absl::StrCat(Escape(file), ": ", figures.status().message()));
}

}  // namespace

int Simulate(const std::string& file, const std::string& method,
             const Flags& flags) {
  const absl::StatusOr<Scenario> scenario = ReadScenario(flags);
  if (!scenario.ok()) return BadUsage(scenario.status().message());
  absl::StatusOr<Services> services = Services();
  if (const auto path = flags.Value("descriptor-set")) {
    services = ReadServices(*path);
  }
  if (!services.ok()) {
    PrintErrors(services.status());
    return kExitBadInput;
  }
  std::vector<FileFigures> files = {{file, {}}};
  if (const auto other = flags.Value("compare")) files.push_back({*other, {}});
  for (FileFigures& each : files) {
    absl::StatusOr<Figures> figures =
        SimulateFile(*scenario, each.file, method, *services);
    if (!figures.ok()) {
      PrintErrors(figures.status());
      return kExitBadInput;
    }
    each.figures = *std::move(figures);
  }
  std::cout << (flags.Value("json") ? JsonReport : TextReport)(*scenario,
                                                               files);
  if (const auto path = flags.Value("svg");
      path && !(std::ofstream(*path) << SvgReport(files) << std::flush)) {
    PrintErrors(absl::UnavailableError(absl::StrCat(
        Escape(*path),
        ": cannot be written: ", std::generic_category().message(errno))));
    return kExitBadInput;
  }
  return kExitOk;
}

}  // namespace grpc_retry::internal
