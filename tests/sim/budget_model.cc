#include "tests/sim/budget_model.h"

#include <algorithm>
#include <cmath>

namespace grpc_retry::sim {
namespace {

int64_t QuarterOf(Instant now) {
  return absl::ToInt64Milliseconds(now.since_origin()) / 250;
}

double CountLastFiveSeconds(std::deque<int64_t>& quarters, Instant now) {
  while (!quarters.empty() && quarters.front() <= QuarterOf(now) - 20) {
    quarters.pop_front();
  }
  return static_cast<double>(quarters.size());
}

}  // namespace

BudgetModel BudgetModel::Tokens(int max_tokens, int refund_thousandths,
                                const BudgetModel& previous) {
  BudgetModel model;
  model.max_ = max_tokens * 1000;
  model.refund_ = refund_thousandths;
  const double share_left =
      previous.max_ == 0 ? 1
                         : static_cast<double>(previous.left_) / previous.max_;
  model.left_ = static_cast<int>(std::lround(model.max_ * share_left));
  return model;
}

BudgetModel BudgetModel::Ratio(double share, double floor_per_second,
                               const BudgetModel& previous) {
  BudgetModel model;
  model.window_ =
      previous.window_ ? previous.window_ : std::make_shared<Window>();
  model.share_ = share;
  model.floor_per_second_ = floor_per_second;
  return model;
}

void BudgetModel::OnCall(Instant now) {
  if (window_) window_->calls.push_back(QuarterOf(now));
}

void BudgetModel::OnSuccess() { left_ = std::min(left_ + refund_, max_); }

int BudgetModel::OnFailure() {
  const int taken = std::min(left_, 1000);
  left_ -= taken;
  return taken;
}

bool BudgetModel::TrySpend(Instant now) {
  if (!window_) return max_ == 0 || 2 * left_ > max_;
  const double allowed = share_ * CountLastFiveSeconds(window_->calls, now) +
                         5 * floor_per_second_;
  if (CountLastFiveSeconds(window_->charges, now) + 1 > allowed) return false;
  window_->charges.push_back(QuarterOf(now));
  return true;
}

void BudgetModel::Refund(int thousandths, Instant spent) {
  left_ = std::min(left_ + thousandths, max_);
  if (!window_ || spent == Instant::Never()) return;
  std::deque<int64_t>& charges = window_->charges;
  const auto charge =
      std::find(charges.begin(), charges.end(), QuarterOf(spent));
  if (charge != charges.end()) charges.erase(charge);
}

}  // namespace grpc_retry::sim
