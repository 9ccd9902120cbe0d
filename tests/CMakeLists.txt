find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# One program from every *_test.cc in the current folder. Its tests run from the
# project's root, as under Bazel.
function(grpc_retry_tests target)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  grpc_retry_program(${target} ${sources} LINK GTest::gmock_main ${ARGN})
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST
                       WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                       PROPERTIES TIMEOUT 300)
endfunction()

add_subdirectory(support)
add_subdirectory(core)
add_subdirectory(calls)
add_subdirectory(config)
add_subdirectory(system)
add_subdirectory(etcd)
add_subdirectory(opentelemetry)
add_subdirectory(sim)
add_subdirectory(slow)
