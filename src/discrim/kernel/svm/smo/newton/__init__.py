"""The dual problem solved by Newton's method, where a large C leaves SMO crawling."""
