cmake_minimum_required(VERSION 3.21)

file(STRINGS interceptor/include/grpc_retry/version.h version
     REGEX "^#define GRPC_RETRY_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)
project(grpc_retry VERSION ${version} LANGUAGES CXX)

# A project that includes this one gets only the libraries and the command.
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/parent.cmake)
include(cmake/precompile.cmake)
include(cmake/rules.cmake)

add_subdirectory(interceptor)
add_subdirectory(tools)
if(GRPC_RETRY_INSTALL)
  include(cmake/install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
