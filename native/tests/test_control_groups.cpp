// The limits of control groups, read from folders laid out as Linux lays them out.
#include <unistd.h>

#include <filesystem>
#include <map>

#include "../src/core/control_group.h"
#include "runner.h"

namespace softwarp::testing {
namespace {

struct Limits {
  double processors;
  double bytes;
};

Limits limits_in(const std::string& list, std::map<std::string, std::string> files) {
  const auto root =
      std::filesystem::temp_directory_path() / ("softwarp" + std::to_string(getpid()));
  files["list"] = list;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const detail::ControlGroups groups{root / "list", root};
  const Limits limits{groups.processors(), groups.bytes()};
  std::filesystem::remove_all(root);
  return limits;
}

TEST(the_lowest_limit_of_a_control_group_and_its_parents_counts) {
  const Limits limits = limits_in("0::/pod/job", {{"pod/job/cpu.max", "max 100000"},
                                                  {"pod/cpu.max", "150000 100000"},
                                                  {"cpu.max", "400000 100000"},
                                                  {"other/cpu.max", "1000 100000"},
                                                  {"pod/job/memory.max", "4096"},
                                                  {"pod/memory.max", "max"}});
  CHECK(limits.processors == 1.5);
  CHECK(limits.bytes == 4096);
}

TEST(a_control_group_of_version_one_has_a_folder_for_each_controller) {
  const Limits limits = limits_in("4:memory:/job\n3:cpuset:/other\n2:cpu,cpuacct:/host/job\n0::/",
                                  {{"cpu/cpu.cfs_quota_us", "300000"},
                                   {"cpu/cpu.cfs_period_us", "100000"},
                                   {"cpu/other/cpu.cfs_quota_us", "1000"},
                                   {"cpu/other/cpu.cfs_period_us", "100000"},
                                   {"memory/job/memory.limit_in_bytes", "8192"}});
  CHECK(limits.processors == 3);
  CHECK(limits.bytes == 8192);
}

TEST(a_control_group_without_a_quota_sets_no_limit) {
  const Limits limits = limits_in("1:cpu:/\n0::/", {{"cpu/cpu.cfs_quota_us", "-1"},
                                                    {"cpu/cpu.cfs_period_us", "100000"},
                                                    {"cpu.max", "max 100000"}});
  CHECK(std::isinf(limits.processors));
  CHECK(std::isinf(limits.bytes));
}

}  // namespace
}  // namespace softwarp::testing
