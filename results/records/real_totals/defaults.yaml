bag_size: 0
