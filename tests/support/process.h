// Servers in other processes, and the ports that they listen on.
#ifndef GRPC_RETRY_TESTS_SUPPORT_PROCESS_H_
#define GRPC_RETRY_TESTS_SUPPORT_PROCESS_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace grpc_retry::test {

// Ends the program with a message unless `holds`.
void Require(bool holds, const std::string& what);

// Returns once `condition` holds. Ends the program if it never does.
void Await(const std::function<bool()>& condition, const std::string& what);

// Gives a socket a free port of 127.0.0.1, and returns that.
int BindToLoopback(int socket);

// A port of 127.0.0.1 that refuses connections, and that nothing else takes,
// except while a server is told to listen on it.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  const std::string& address() const { return address_; }

 private:
  int socket_;
  std::string address_;
};

// A child process. It is killed with this object, or on Linux when the thread
// that started it ends.
class Process {
 public:
  // Its output goes to the file `log`, if given.
  explicit Process(std::vector<std::string> command,
                   const std::string& log = "");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

 private:
  pid_t id_;
};

struct Output {
  int exit_code;
  std::string text;
};
// Runs a shell command to its end, and gathers its standard output.
Output RunShell(const std::string& command);

// What this process is using. Only Linux has it.
struct Usage {
  int64_t heap_bytes;
  int64_t threads;
  int64_t descriptors;
};
Usage CurrentUsage();

// A new folder, removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& bytes) const;

 private:
  std::string path_;
};

}  // namespace grpc_retry::test

#endif  // GRPC_RETRY_TESTS_SUPPORT_PROCESS_H_
