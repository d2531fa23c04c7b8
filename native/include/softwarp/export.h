#pragma once

/// Marks what a shared build exports. Everything else is hidden.
#if defined(__GNUC__) && !defined(SOFTWARP_HIDDEN)
#define SOFTWARP_API __attribute__((visibility("default")))
#else
#define SOFTWARP_API
#endif
