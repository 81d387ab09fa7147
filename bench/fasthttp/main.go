// fasthttp's side of the HTTP workloads.
package main

import (
	"log"
	"os"

	"github.com/valyala/fasthttp"
)

func main() {
	if len(os.Args) != 3 || os.Args[1] != "serve-http" {
		log.Fatal("usage: bench-fasthttp serve-http ADDRESS")
	}
	log.Fatal(fasthttp.ListenAndServe(os.Args[2], func(ctx *fasthttp.RequestCtx) {
		ctx.SetContentType("text/plain")
		ctx.SetBodyString("Hello, World!")
	}))
}
