#include "checker/pointers/resolve.h"

namespace stackcheck {

// Until the flow of addresses is followed, every indirect call keeps its cause.
void resolveIndirectCalls(const Image&, const CodeMap&, const DebugTypes&, const PointerHints&,
                          Program&) {}

}  // namespace stackcheck
