# One precompiled header, which every target shares. It hides a missing #include,
# so only the developers' scripts turn it on, and their other builds find those.
option(GRPC_RETRY_PRECOMPILE "Precompile the dependencies' headers" OFF)
if(NOT GRPC_RETRY_PRECOMPILE)
  return()
endif()

find_package(GTest CONFIG REQUIRED)
# A precompiled header fits only code that is compiled with the same flags, and
# the libraries need these.
add_compile_options(-fPIC -pthread)
# Without this, ccache never finds a file that uses Clang's precompiled header.
add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

file(CONFIGURE OUTPUT precompiled.cc CONTENT "")
add_library(precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
target_compile_features(precompiled PRIVATE cxx_std_17)
target_link_libraries(precompiled PRIVATE ${grpc_library} GTest::gmock protobuf::libprotobuf)
target_precompile_headers(precompiled PRIVATE cmake/precompiled.h)
