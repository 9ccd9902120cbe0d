// The figures of simulations, for people and for programs.
#ifndef GRPC_RETRY_TOOLS_REPORT_H_
#define GRPC_RETRY_TOOLS_REPORT_H_

#include <string>
#include <vector>

#include "tools/simulation.h"

namespace grpc_retry::internal {

struct FileFigures {
  std::string file;
  Figures figures;
};

// Each takes one file, or two to compare.
std::string TextReport(const Scenario& scenario,
                       const std::vector<FileFigures>& files);
std::string JsonReport(const Scenario& scenario,
                       const std::vector<FileFigures>& files);
std::string SvgReport(const std::vector<FileFigures>& files);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_TOOLS_REPORT_H_
