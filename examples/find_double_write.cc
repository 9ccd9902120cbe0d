// Asks of two servers whether a deposit is really safe to repeat, by losing its
// first reply. One removes duplicates, and the other is caught.
#include <iostream>
#include <mutex>
#include <set>

#include "examples/local_server.h"
#include "grpc_retry/testkit/faults.h"

namespace {

class Bank final : public echo::Echo::Service {
 public:
  enum class Duplicates { kApplied, kRemoved };
  explicit Bank(Duplicates duplicates) : duplicates_(duplicates) {}

 private:
  grpc::Status Unary(grpc::ServerContext* context, const echo::Note* deposit,
                     echo::Note* reply) override {
    const grpc::string_ref key =
        context->client_metadata().find("idempotency-key")->second;
    const std::lock_guard lock(mu_);
    const bool is_new = keys_.emplace(key.data(), key.size()).second;
    if (is_new || duplicates_ == Duplicates::kApplied)
      balance_ += deposit->number();
    reply->set_number(balance_);
    return grpc::Status::OK;
  }

  const Duplicates duplicates_;
  std::mutex mu_;
  std::set<std::string> keys_;
  int64_t balance_ = 0;
};

bool DepositIsSafeToRepeat(Bank bank) {
  using namespace grpc_retry;
  const LocalServer server(bank);
  Options options = RecommendedOptions().SetIdempotent("echo.Echo", "Unary");
  options.Amend("echo.Echo", "Unary",
                [](Rule& rule) { rule.idempotency_key = true; });
  testkit::InjectFault(options, "echo.Echo", "Unary",
                       {testkit::Fault::Kind::kLosesReply});

  echo::Echo::Stub stub(CreateChannel(
      server.address(), grpc::InsecureChannelCredentials(), options));
  grpc::ClientContext context;
  const CallScope scope(context);
  echo::Note deposit, balance;
  deposit.set_number(100);
  stub.Unary(&context, deposit, &balance);
  std::cout << scope.record() << "One deposit of 100 left " << balance.number()
            << ".\n\n";
  return balance.number() == 100;
}

}  // namespace

int main() {
  return DepositIsSafeToRepeat(Bank(Bank::Duplicates::kRemoved)) &&
                 !DepositIsSafeToRepeat(Bank(Bank::Duplicates::kApplied))
             ? 0
             : 1;
}
