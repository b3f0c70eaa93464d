// Package scheduler is a toy. The tests name its lines by number.
package scheduler

type Node struct{ Free int }

func (n *Node) Place(amount int) bool {
	if amount > n.Free {
		return refuse()
	}
	n.Free -= amount
	return true
}

func refuse() bool {
	return false
}

func (n *Node) Drain() {
	n.Free = 0
}
