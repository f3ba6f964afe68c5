// A nosplit chain that is deeper than any in the runtime, and still within Go's limit.
package main

//go:nosplit
//go:noinline
func inner(i int) byte {
	var buffer [320]byte
	buffer[i&255] = 1
	return buffer[i&127]
}

//go:nosplit
//go:noinline
func outer(i int) byte {
	var buffer [320]byte
	buffer[i&255] = inner(i)
	return buffer[i&127]
}

func main() { println(outer(3)) }
