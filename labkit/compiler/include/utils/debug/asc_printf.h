// A kernel's printf is always declared: see labkit/prelude.h.
#pragma once
