#include "tests/support/process.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/time/clock.h"

#ifdef __linux__
#include <sys/prctl.h>
#include <sys/syscall.h>
#endif

namespace grpc_retry::test {
namespace {

// On Linux, gRPC's handlers do not run, and the child dies with this thread.
pid_t Fork() {
#ifdef __linux__
  const auto id = static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  if (id == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return id;
#else
  return fork();
#endif
}

}  // namespace

void Require(bool holds, const std::string& what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what.c_str());
  std::abort();
}

void Await(const std::function<bool()>& condition, const std::string& what) {
  using Clock = std::chrono::steady_clock;  // Tests may step the wall clock.
  const auto give_up = Clock::now() + std::chrono::minutes(2);
  while (!condition()) {
    Require(Clock::now() < give_up, "waiting for " + what);
    absl::SleepFor(absl::Milliseconds(1));
  }
}

int BindToLoopback(int socket) {
  sockaddr_in place{};
  place.sin_family = AF_INET;
  place.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const generic = reinterpret_cast<sockaddr*>(&place);
  socklen_t size = sizeof place;
  Require(bind(socket, generic, size) == 0 &&
              getsockname(socket, generic, &size) == 0,
          "finding a port");
  return ntohs(place.sin_port);
}

ReservedPort::ReservedPort()
    : socket_(socket(AF_INET, SOCK_STREAM, 0)),
      address_("127.0.0.1:" + std::to_string(BindToLoopback(socket_))) {
  fcntl(socket_, F_SETFD, FD_CLOEXEC);
  const int on = 1;
  // Set after binding, so that the port is one that nobody shares.
  Require(setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0,
          "reserving a port");
}

ReservedPort::~ReservedPort() { close(socket_); }

Process::Process(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  id_ = Fork();
  Require(id_ >= 0, "starting " + command[0]);
  if (id_ > 0) return;
  if (!log.empty()) {
    const int file = open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
    dup2(file, STDOUT_FILENO);
    dup2(file, STDERR_FILENO);
  }
  execv(words[0], words.data());
  _exit(127);
}

Process::~Process() {
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

Output RunShell(const std::string& command) {
  std::FILE* const pipe = popen(command.c_str(), "r");
  Require(pipe != nullptr, "running " + command);
  std::string text;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) text += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, text};
}

TemporaryFolder::TemporaryFolder()
    : path_(std::filesystem::temp_directory_path() / "grpc-retry-XXXXXX") {
  Require(mkdtemp(path_.data()) != nullptr, "making " + path_);
}

TemporaryFolder::~TemporaryFolder() { std::filesystem::remove_all(path_); }

std::string TemporaryFolder::Write(const std::string& name,
                                   const std::string& bytes) const {
  std::string path = path_ + "/" + name;
  Require((std::ofstream(path) << bytes << std::flush).good(),
          "writing " + path);
  return path;
}

}  // namespace grpc_retry::test
