// A program for the tests of the coverage reader. It places each amount that it reads.
package main

import (
	"fmt"

	"example.com/toy/scheduler"
)

func main() {
	node := scheduler.Node{Free: 10}
	fmt.Println("ready")
	for {
		var amount int
		if _, err := fmt.Scan(&amount); err != nil {
			return
		}
		fmt.Println(node.Place(amount))
	}
}
