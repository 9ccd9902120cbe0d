#include "tools/report.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "interceptor/src/base/text.h"

namespace grpc_retry::internal {
namespace {

// A timeline with fewer and wider steps. A step with no call repeats the last.
struct Curves {
  Curves(const Figures& figures, size_t most_points) {
    const size_t width =
        (figures.timeline.size() + most_points - 1) / most_points;
    for (size_t first = 0; first < figures.timeline.size(); first += width) {
      const size_t end = std::min(first + width, figures.timeline.size());
      double calls = 0;
      double successes = 0;
      double attempts = 0;
      for (size_t i = first; i < end; ++i) {
        calls += static_cast<double>(figures.timeline[i].calls);
        successes += static_cast<double>(figures.timeline[i].successes);
        attempts += static_cast<double>(figures.timeline[i].attempts);
      }
      percent_ok.push_back(calls > 0 ? 100 * successes / calls
                                     : percent_ok.back());
      load.push_back(attempts /
                     absl::ToDoubleSeconds(figures.step * (end - first)));
    }
  }

  std::vector<double> percent_ok;
  std::vector<double> load;  // Attempts a second.
};

absl::Duration LengthOf(const Figures& figures) {
  return figures.step * figures.timeline.size();
}

double MostLoad(const std::vector<FileFigures>& files, size_t most_points) {
  double most = 1;
  for (const FileFigures& each : files) {
    const std::vector<double> load = Curves(each.figures, most_points).load;
    most = std::max(most, *std::max_element(load.begin(), load.end()));
  }
  return most;
}

std::string Sparkline(const std::vector<double>& values, double top) {
  constexpr std::array kBars = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line;
  for (const double value : values) {
    // Only nothing is blank, and only the top is full.
    line += kBars[value <= 0 ? 0 : 1 + static_cast<size_t>(7 * value / top)];
  }
  return line;
}

std::string DescribeRecovery(absl::Duration time) {
  return time == absl::InfiniteDuration() ? "not in this run" : Describe(time);
}

// A name may have any bytes, and JSON and XML may not.
std::string AsAscii(const std::string& file) { return absl::CHexEscape(file); }

std::string JsonMembers(const FileFigures& each) {
  const Figures& figures = each.figures;
  const auto append_latency = [](std::string* out, const auto& latency) {
    absl::StrAppendFormat(out, R"("%s": %g)", latency.first,
                          absl::ToDoubleSeconds(latency.second));
  };
  const auto append_reason = [](std::string* out, const auto& reason) {
    absl::StrAppendFormat(out, R"("%s": %d)", StopReasonName(reason.first),
                          reason.second);
  };
  const absl::Duration recovery =
      figures.time_to_recover.value_or(absl::InfiniteDuration());
  return absl::StrFormat(
      R"("file": "%s", "successRate": %g, "attemptsPerCall": %g, )"
      R"("latencySeconds": {%s}, "peakAttemptsPerSecond": %g, )"
      R"("secondsToRecover": %s, "stopReasons": {%s})",
      absl::StrReplaceAll(AsAscii(each.file), {{"\\", "\\\\"}, {"\"", "\\\""}}),
      figures.success_rate, figures.attempts_per_call,
      absl::StrJoin(figures.latencies, ", ", append_latency),
      figures.peak_attempts_per_second,
      recovery == absl::InfiniteDuration()
          ? "null"
          : absl::StrCat(absl::ToDoubleSeconds(recovery)),
      absl::StrJoin(figures.stop_reasons, ", ", append_reason));
}

}  // namespace

std::string TextReport(const Scenario& scenario,
                       const std::vector<FileFigures>& files) {
  std::string text =
      absl::StrFormat("%s: %d calls at %g a second, seed %d\n\n", scenario.name,
                      scenario.calls, scenario.rate, scenario.seed);
  const int width =
      static_cast<int>(std::max<size_t>(Escape(files[0].file).size(), 16));
  const auto add_row = [&](absl::string_view label, const auto& cell) {
    absl::StrAppendFormat(&text, "%-24s", label);
    for (const FileFigures& each : files) {
      absl::StrAppendFormat(&text, "  %-*s", &each == &files.back() ? 0 : width,
                            cell(each));
    }
    text += "\n";
  };
  using Each = const FileFigures&;
  add_row("", [](Each each) { return Escape(each.file); });
  add_row("Success rate", [](Each each) {
    return absl::StrFormat("%.2f%%", 100 * each.figures.success_rate);
  });
  add_row("Attempts a call", [](Each each) {
    return absl::StrFormat("%.3f", each.figures.attempts_per_call);
  });
  const Figures& first = files[0].figures;
  for (size_t i = 0; i < first.latencies.size(); ++i) {
    add_row("Latency, " + first.latencies[i].first, [&](Each each) {
      return Describe(each.figures.latencies[i].second);
    });
  }
  add_row("Peak attempts a second", [](Each each) {
    return absl::StrFormat("%.0f", each.figures.peak_attempts_per_second);
  });
  if (first.time_to_recover) {
    add_row("Time to recover", [](Each each) {
      return DescribeRecovery(each.figures.time_to_recover.value());
    });
  }
  std::set<StopReason> reasons;
  for (Each each : files) {
    for (const auto& counted : each.figures.stop_reasons)
      reasons.insert(counted.first);
  }
  text += "Calls that stopped as:\n";
  for (const StopReason reason : reasons) {
    add_row(absl::StrCat("  ", StopReasonName(reason)), [&](Each each) {
      auto counts = each.figures.stop_reasons;
      return absl::StrCat(counts[reason]);
    });
  }

  constexpr size_t kColumns = 60;
  const double most = MostLoad(files, kColumns);
  for (Each each : files) {
    const Curves curves(each.figures, kColumns);
    absl::StrAppendFormat(&text,
                          "\n%s, from 0s to %s\n  successes |%s| 100%%\n"
                          "  attempts  |%s| %.0f/s\n",
                          Escape(each.file), Describe(LengthOf(each.figures)),
                          Sparkline(curves.percent_ok, 100),
                          Sparkline(curves.load, most), most);
  }
  return text;
}

std::string JsonReport(const Scenario& scenario,
                       const std::vector<FileFigures>& files) {
  return absl::StrFormat(
      R"({"scenario": "%s", "calls": %d, "seed": %d, %s%s})"
      "\n",
      scenario.name, scenario.calls, scenario.seed, JsonMembers(files[0]),
      files.size() > 1 ? R"(, "compared": {)" + JsonMembers(files[1]) + "}"
                       : "");
}

std::string SvgReport(const std::vector<FileFigures>& files) {
  constexpr size_t kPoints = 200;
  constexpr double kLeft = 60;
  constexpr double kWidth = 640;
  constexpr double kHeight = 140;
  constexpr std::array kColours = {"#1f77b4", "#d95f02"};
  std::string svg =
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="720" height="440" )"
      R"(font-family="sans-serif" font-size="12">)"
      "\n"
      R"(<rect width="720" height="440" fill="white"/>)"
      "\n";
  const auto write = [&](double x, double y, const char* anchor,
                         const std::string& words,
                         const char* colour = "black") {
    absl::StrAppendFormat(
        &svg,
        R"(<text x="%g" y="%g" text-anchor="%s" fill="%s">%s</text>)"
        "\n",
        x, y, anchor, colour,
        absl::StrReplaceAll(words,
                            {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}));
  };
  const auto draw = [&](double top, const char* title, double most,
                        std::vector<double> Curves::*curve) {
    const double bottom = top + kHeight;
    write(kLeft, top - 8, "start", title);
    write(kLeft - 6, top + 4, "end", absl::StrFormat("%.0f", most));
    write(kLeft - 6, bottom, "end", "0");
    write(kLeft, bottom + 16, "start", "0s");
    write(kLeft + kWidth, bottom + 16, "end",
          Describe(LengthOf(files[0].figures)));
    absl::StrAppendFormat(
        &svg,
        R"(<path d="M%g %gV%gh%g" fill="none" stroke="gray"/>)"
        "\n",
        kLeft, top, bottom, kWidth);
    for (size_t i = 0; i < files.size(); ++i) {
      const std::vector<double> values =
          Curves(files[i].figures, kPoints).*curve;
      const double step = kWidth / static_cast<double>(values.size());
      absl::StrAppendFormat(
          &svg,
          R"(<polyline fill="none" stroke-width="2" stroke="%s" points=")",
          kColours[i]);
      double x = kLeft - step / 2;
      for (const double value : values) {
        absl::StrAppendFormat(&svg, "%.1f,%.1f ", x += step,
                              bottom - kHeight * value / most);
      }
      svg += "\"/>\n";
    }
  };
  draw(30, "Calls that succeed, %, by when they start", 100,
       &Curves::percent_ok);
  draw(225, "Attempts a second", MostLoad(files, kPoints), &Curves::load);
  double y = 390;
  for (size_t i = 0; i < files.size(); ++i) {
    write(kLeft, y += 18, "start", AsAscii(files[i].file), kColours[i]);
  }
  return svg + "</svg>\n";
}

}  // namespace grpc_retry::internal
