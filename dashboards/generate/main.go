// Command generate writes the Grafana dashboards, as JSON, to the directory that
// it is given. Being a program of its own keeps Grafana's SDK out of parallax.
//
// Each dashboard is one value, in the file of its name. Of the SDK only the
// dashboard and common packages are used: those for single panel types and for
// Prometheus also compile two newer dashboard schemas, which would double the cost.
package main

import (
	"log"
	"os"
	"path/filepath"
)

var boards = []board{federation, link, region, failover}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: generate DIRECTORY")
	}
	for _, b := range boards {
		text, err := b.render()
		if err == nil {
			err = os.WriteFile(filepath.Join(os.Args[1], b.file()), text, 0o644)
		}
		if err != nil {
			log.Fatalf("%s: %v", b.file(), err)
		}
	}
}
