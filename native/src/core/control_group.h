// The limits that Linux's control groups put on the process.
#pragma once

#include <cmath>
#include <fstream>
#include <string>

namespace softwarp::detail {

/// The groups of one process. Each limit is +inf where none is set.
class ControlGroups {
 public:
  std::string list = "/proc/self/cgroup";
  std::string mount = "/sys/fs/cgroup";

  [[nodiscard]] double bytes() const {
    return lowest("memory", [](const std::string& folder) {
      return std::fmin(number(folder + "/memory.max"), number(folder + "/memory.limit_in_bytes"));
    });
  }

  /// The quota of processor time, over the period in which it may be spent.
  [[nodiscard]] double processors() const {
    return lowest("cpu", [](const std::string& folder) {
      double quota = 0;
      double period = 0;
      if (std::ifstream(folder + "/cpu.max") >> quota >> period) return quota / period;
      return number(folder + "/cpu.cfs_quota_us") / number(folder + "/cpu.cfs_period_us");
    });
  }

 private:
  /// NaN, which fmin passes over, for a file that is missing or that says "max" or -1.
  static double number(const std::string& file) {
    double value = 0;
    return std::ifstream(file) >> value && value > 0 ? value : NAN;
  }

  /// The least `limit(folder)` from the process's group up to the root. Each line of the list is
  /// "number:controllers:group". Version 2 names no controller, and has one folder for all.
  template <class Limit>
  [[nodiscard]] double lowest(const std::string& controller, const Limit& limit) const {
    double least = HUGE_VAL;
    std::ifstream lines(list);
    std::string number;
    std::string controllers;
    std::string group;
    while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
           std::getline(lines, group)) {
      const bool named =
          (',' + controllers + ',').find(',' + controller + ',') != std::string::npos;
      if (!named && !controllers.empty()) continue;
      const std::string root = named ? mount + '/' + controller : mount;
      for (std::size_t end = group.size(); end != std::string::npos; end = group.rfind('/')) {
        group.resize(end);
        least = std::fmin(least, limit(root + group));
      }
    }
    return least;
  }
};

}  // namespace softwarp::detail
