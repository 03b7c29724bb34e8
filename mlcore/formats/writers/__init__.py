from mlcore.formats.writers import coco, csv, cvat, masks, yolo

WRITERS = {"masks": masks, "coco": coco, "cvat": cvat, "yolo": yolo, "csv": csv}
