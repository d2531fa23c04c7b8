#include <cstdio>

#include "runner.h"
#include "softwarp/softwarp.h"

int main(int count, char** arguments) {
  std::printf("instruction sets:");
  for (const std::string& isa : softwarp::available_isas()) std::printf(" %s", isa.c_str());
  std::printf("\n");
  return softwarp::testing::run_tests(arguments + 1, count - 1) == 0 ? 0 : 1;
}
