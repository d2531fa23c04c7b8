#include <softwarp/c_api.h>

#include <stdio.h>

int main(void) {
  const double a[] = {1, 2, 2, 3};
  const double b[] = {1, 2, 3, 4};
  double value = 0;
  const softwarp_array x = softwarp_array3(a, SOFTWARP_FLOAT64, 1, 4, 1);
  const softwarp_array y = softwarp_array3(b, SOFTWARP_FLOAT64, 1, 4, 1);
  const softwarp_array values = softwarp_array1(&value, SOFTWARP_FLOAT64, 1);
  softwarp_options options;
  softwarp_options_init(&options, sizeof options);

  if (softwarp_soft_dtw(&x, &y, &values, &options) != SOFTWARP_OK) return 1;
  printf("%.12f\n", value);
  options.gamma = -1;
  if (softwarp_soft_dtw(&x, &y, &values, &options) != SOFTWARP_INVALID_ARGUMENT) return 1;
  puts(softwarp_last_error());
  return 0;
}
