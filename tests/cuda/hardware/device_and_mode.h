#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "cairn/config.h"

namespace cairn::test {

/// The parameter of a test that runs on a GPU in every save mode. It runs on CPUs too, which checks the test itself.
struct DeviceAndMode {
  std::string device;
  std::string mode_name;
  SaveMode mode;
};

inline auto every_device_and_mode() {
  std::vector<DeviceAndMode> all;
  for (const char* device : {"cpu", "cuda"}) {
    all.push_back({device, "sync", SaveMode::sync});
    all.push_back({device, "async", SaveMode::async});
    all.push_back({device, "overlap", SaveMode::overlap});
  }
  return testing::ValuesIn(all);
}

/// Such as "cuda_overlap".
inline std::string name_of_device_and_mode(const testing::TestParamInfo<DeviceAndMode>& info) {
  return info.param.device + "_" + info.param.mode_name;
}

}  // namespace cairn::test
