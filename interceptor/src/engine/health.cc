#include "grpc_retry/health.h"

#include <ostream>

namespace grpc_retry {

absl::string_view internal::HealthName(Health health) {
  switch (health) {
    case Health::kHealthy:
      return "healthy";
    case Health::kSuspect:
      return "suspect";
    case Health::kHolding:
      return "holding";
    case Health::kFailing:
      return "failing";
    case Health::kRecovering:
      return "recovering";
  }
  return "unknown";
}

std::ostream& operator<<(std::ostream& out, Health health) {
  return out << internal::HealthName(health);
}

}  // namespace grpc_retry
