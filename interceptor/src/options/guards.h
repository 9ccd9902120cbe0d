// A guard is a rule from code that has Never() or `at_most_once`. It says that
// a method must not run twice, and a file that is reloaded cannot undo that.
#ifndef GRPC_RETRY_SRC_OPTIONS_GUARDS_H_
#define GRPC_RETRY_SRC_OPTIONS_GUARDS_H_

#include <string>
#include <vector>

#include "interceptor/src/options/name_table.h"
#include "interceptor/src/options/rule_entry.h"

namespace grpc_retry::internal {

// Changes `loaded`, a file's rules, so that every method that had a guard in
// `before` still has it. Returns a warning for each other rule from code, which
// is lost, and for each named policy of the file that a Never() overrules.
std::vector<std::string> KeepGuards(const NameTable<RuleEntry>& before,
                                    NameTable<RuleEntry>& loaded);

// `entry` is an edit of `before`. If that had `at_most_once` or allowed only
// one attempt, this puts the same back.
void KeepGuard(const Rule& before, RuleEntry& entry);

}  // namespace grpc_retry::internal

#endif  // GRPC_RETRY_SRC_OPTIONS_GUARDS_H_
