#ifndef GRPC_RETRY_SRC_CONFIG_FILE_WATCH_H_
#define GRPC_RETRY_SRC_CONFIG_FILE_WATCH_H_

#include <string>

#include "absl/status/statusor.h"
#include "interceptor/src/options/publisher.h"

namespace grpc_retry::internal {

// Follows a config file by reading it again and again. Comparing its bytes sees
// every kind of change, on every file system: an edit within one tick of the
// file's clock, a rename over it, or a swapped link anywhere in its path.
class FileWatch {
 public:
  explicit FileWatch(const std::string& path);

  // The options that the file has now, to start with.
  absl::StatusOr<Options> Load();
  // Reads the file once, and returns whether Apply is due. A change counts when
  // two reads in a row agree on it, so a file that is being written is neither
  // loaded nor reported.
  bool HasChanged();
  void Apply(Publisher& publisher);
  // Makes whatever the file has next count as a change.
  void Forget() { in_force_ = last_tried_ = absl::UnknownError(""); }

 private:
  using Contents = absl::StatusOr<std::string>;

  Contents Read() const;
  absl::StatusOr<Options> Parse(const Contents& contents) const;

  const std::string name_;  // As the user gave it.
  const std::string path_;  // The process may change its working folder.
  Contents last_read_;
  Contents last_tried_;
  Contents in_force_;
};

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_CONFIG_FILE_WATCH_H_
