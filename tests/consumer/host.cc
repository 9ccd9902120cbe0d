// Loads, runs and unloads each plugin that is named, in turn.
#include <dlfcn.h>

#include <iostream>

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    auto* const plugin = dlopen(argv[i], RTLD_NOW);
    if (plugin == nullptr) {
      std::cerr << argv[i] << " does not load\n";
      return 1;
    }
    if (!reinterpret_cast<bool (*)()>(dlsym(plugin, "RetryACall"))()) return 1;
    std::cout << argv[i] << " retried its call\n";
    dlclose(plugin);
    if (dlopen(argv[i], RTLD_LAZY | RTLD_NOLOAD) == nullptr) {
      std::cerr << argv[i]
                << " was unloaded, though threads may be in its code\n";
      return 1;
    }
  }
}
