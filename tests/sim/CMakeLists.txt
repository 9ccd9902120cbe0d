file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "(_test|/simulate)\\.cc$")
add_library(sim_support STATIC ${sources})
grpc_retry_configure(sim_support)
target_link_libraries(sim_support PUBLIC grpc_retry_sim)

grpc_retry_tests(sim_test process sim_support)

# scripts/release builds and runs this.
grpc_retry_program(simulate EXCLUDE_FROM_ALL simulate.cc
                   LINK absl::flags_parse absl::str_format sim_support)
