# A member of an archive. The Makefile gives each copy its own names.
.include "macros.inc"

framed the_this, call the_last
