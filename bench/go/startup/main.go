// The least that a program can do. It stands alone so that it initialises no other package.
package main

func main() {
	done := make(chan struct{})
	go close(done)
	<-done
}
