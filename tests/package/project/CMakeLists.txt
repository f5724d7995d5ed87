# Someone's own project. It fetches Cairn from CAIRN_URL, or else uses an installed one.
cmake_minimum_required(VERSION 3.25)
project(counter LANGUAGES CXX)

if(CAIRN_URL)
  include(FetchContent)
  FetchContent_Declare(cairn GIT_REPOSITORY "${CAIRN_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(cairn)
else()
  find_package(cairn 1.0 REQUIRED ${CAIRN_COMPONENTS})
endif()

add_executable(counter counter.cpp)
target_link_libraries(counter PRIVATE cairn::cairn)
