/* A program's global objects are the host's. Their constructors must not run again in the kernel
   worker, where they would print twice, truncate files and call ACL. */
SECTIONS { /DISCARD/ : { *kernels-*.o(.init_array) } } INSERT BEFORE .init_array;
