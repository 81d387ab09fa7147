package main

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	echoBuffer  = 2048
	bulkBuffer  = 64 << 10
	messageSize = 64
	pairs       = 64
	readers     = 64
	tripsEach   = 500
)

var servers = map[string]func(address string) error{
	"serve-echo":      func(address string) error { return serve(address, echoBuffer, 0) },
	"serve-bulk":      func(address string) error { return serve(address, bulkBuffer, 0) },
	"serve-deadlines": func(address string) error { return serve(address, echoBuffer, time.Minute) },
	"serve-mixed":     serveMixed,
	"serve-http":      serveHTTP,
}

func echo(conn net.Conn, size int, timeout time.Duration) {
	defer conn.Close()
	buffer := make([]byte, size)
	for {
		if timeout != 0 {
			conn.SetReadDeadline(time.Now().Add(timeout))
		}
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		if timeout != 0 {
			conn.SetWriteDeadline(time.Now().Add(timeout))
		}
		if _, err := conn.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func accept(listener net.Listener, size int, timeout time.Duration) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go echo(conn, size, timeout)
	}
}

func serve(address string, size int, timeout time.Duration) error {
	return accept(must(net.Listen("tcp", address)), size, timeout)
}

// serveMixed answers each line of its input with the hogs' laps and the time in nanoseconds.
func serveMixed(address string) error {
	all, start := startHogs(2), time.Now()
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Println(all[0].laps.Load()+all[1].laps.Load(), int64(time.Since(start)))
		}
	}()
	return serve(address, echoBuffer, 0)
}

func serveHTTP(address string) error {
	body := []byte("Hello, World!")
	return http.ListenAndServe(address, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		w.Write(body)
	}))
}

// trips times numbered messages to an echo server and back, on every connection at once.
func trips(dial func() net.Conn) float64 {
	var conns [pairs]net.Conn
	for i := range conns {
		conns[i] = dial()
	}
	start := time.Now()
	together(pairs, func(i int) {
		request, reply := make([]byte, messageSize), make([]byte, messageSize)
		for trip := range int64(tripsEach) {
			binary.NativeEndian.PutUint64(request, uint64(trip))
			must(conns[i].Write(request))
			must(io.ReadFull(conns[i], reply))
			expect(int64(binary.NativeEndian.Uint64(reply)), trip)
		}
	})
	return nsEach(start, pairs*tripsEach)
}

func udp() float64 {
	server := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	go func() {
		buffer := make([]byte, echoBuffer)
		for {
			n, from, err := server.ReadFromUDPAddrPort(buffer)
			check(err)
			must(server.WriteToUDPAddrPort(buffer[:n], from))
		}
	}()
	return trips(func() net.Conn { return must(net.Dial("udp", server.LocalAddr().String())) })
}

func tlsEcho() float64 {
	identity := must(tls.LoadX509KeyPair(argument(0), argument(1)))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(argument(0))))
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{identity}}))
	go accept(listener, echoBuffer, 0)
	return trips(func() net.Conn {
		return must(tls.Dial("tcp", listener.Addr().String(), &tls.Config{RootCAs: roots}))
	})
}

// readBlocks reads random blocks, each of which begins with its own number.
func readBlocks(flags int, latencies [][]time.Duration) float64 {
	const tasks, block = readers, 4096
	file := must(os.OpenFile(argument(0), os.O_RDONLY|flags, 0))
	blocks := uint64(must(file.Stat()).Size() / block)
	length := time.Duration(must(strconv.ParseFloat(argument(1), 64)) * 1e9)
	buffers := must(syscall.Mmap(-1, 0, tasks*block, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON))
	start := time.Now()
	together(tasks, func(i int) {
		buffer := buffers[i*block:][:block]
		var reads int64
		for x, now := uint64(i)+1, time.Since(start); now < length; reads++ {
			x = crunch(x, 1)
			number, before := int64(x%blocks), now
			must(file.ReadAt(buffer, number*block))
			expect(int64(binary.NativeEndian.Uint64(buffer)), number)
			now = time.Since(start)
			if latencies != nil {
				latencies[i] = append(latencies[i], now-before)
			}
		}
		total.Add(reads)
	})
	return float64(total.Load()) / time.Since(start).Seconds()
}

func fileDirect() float64 {
	latencies, start := make([][]time.Duration, readers), cpuTime()
	rate := readBlocks(syscall.O_DIRECT, latencies)
	fmt.Printf("cpu_us %.2f\n", float64(cpuTime()-start)/1e3/float64(total.Load()))
	fmt.Printf("p99_us %.2f\n", percentileUs(slices.Concat(latencies...), 99))
	return rate
}

func fileCached() float64 {
	return readBlocks(0, nil)
}
