find_package(GTest CONFIG REQUIRED)

# One program from every *_test.cc in the current folder. Its tests run from the
# project's root, as under Bazel. They run in a few shards, since starting a
# process for each takes longer than most of them do.
function(grpc_retry_tests target)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  grpc_retry_program(${target} ${sources} LINK GTest::gmock_main ${ARGN})
  foreach(shard RANGE 7)
    add_test(NAME ${target}.${shard} COMMAND ${target} --gtest_brief=1
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(
      ${target}.${shard} PROPERTIES TIMEOUT 600 ENVIRONMENT
                                    "GTEST_TOTAL_SHARDS=8;GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(calls)
add_subdirectory(config)
add_subdirectory(system)
add_subdirectory(etcd)
add_subdirectory(opentelemetry)
add_subdirectory(prometheus)
add_subdirectory(sim)
add_subdirectory(slow)
