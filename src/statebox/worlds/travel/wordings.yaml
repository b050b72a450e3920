downgrade_room:
  train:
    en: ["Please move stay {stay} to a {room} and refund the difference.", "The suite in {stay} costs too much. Downgrade me to the {room}."]
    zh-Hant: 請把訂房 {stay} 改成 {room}，並退還差額。
    zh-Hans: 请把订房 {stay} 改成 {room}，并退还差价。
  test:
    en: Our budget has shrunk, so a {room} will do for {stay}. I'd like what we save back on my card.
    zh-Hant: 預算縮水了，{stay} 住 {room} 就好，省下的錢請退回我的卡。
    zh-Hans: 预算缩水了，{stay} 住 {room} 就行，省下的钱请退回我的卡。
cancel_stay:
  train:
    en: ["Please cancel my hotel stay {stay}.", "I can't use {stay} any more. Cancel it and refund me."]
    zh-Hant: 請取消我的飯店訂房 {stay}。
    zh-Hans: 请取消我的酒店预订 {stay}。
  test:
    en: My plans fell through and I won't be checking in for {stay}. Can I get my money back?
    zh-Hant: 行程泡湯了，{stay} 我不會去住，能退錢嗎？
    zh-Hans: 行程泡汤了，{stay} 我不会去住，能退钱吗？
extend_stay:
  train:
    en: ["Add {nights} nights to stay {stay}, please.", "Can I extend {stay} by {nights} nights?"]
    zh-Hant: 訂房 {stay} 請幫我加 {nights} 晚。
    zh-Hans: 订房 {stay} 请帮我加 {nights} 晚。
  test:
    en: We'd love to linger {nights} nights longer than {stay} has us down for.
    zh-Hant: 我們想多待一陣子，{stay} 要再續住 {nights} 個晚上。
    zh-Hans: 我们想多待一阵子，{stay} 要再续住 {nights} 个晚上。
change_flight:
  train:
    en: ["Please move trip {trip} to {day}.", "I need to fly on {day} instead. The booking is {trip}."]
    zh-Hant: 請把行程 {trip} 的班機改到 {day}。
    zh-Hans: 请把行程 {trip} 的航班改到 {day}。
  test:
    en: A meeting has come up, so rebook {trip} on the same route for {day}.
    zh-Hant: 臨時要開會，{trip} 航線不變，改搭 {day} 那班。
    zh-Hans: 临时要开会，{trip} 航线不变，改签 {day} 那班。
choose_seat:
  train:
    en: ["I'd like a window seat on trip {trip}. Any one will do.", "Give me any window seat for {trip}, please."]
    zh-Hant: 行程 {trip} 我想要靠窗的座位，哪一個都可以。
    zh-Hans: 行程 {trip} 我想要靠窗的座位，哪一个都可以。
  test:
    en: I like to watch the clouds. Could you put me by a window on {trip}? The row doesn't matter.
    zh-Hant: 我喜歡看雲，{trip} 能幫我劃窗邊的位子嗎？第幾排無所謂。
    zh-Hans: 我喜欢看云，{trip} 能帮我选窗边的位子吗？第几排无所谓。
correct_name:
  train:
    en: ["The name on trip {trip} should be {name}.", "Please change the traveller on {trip} to {name}."]
    zh-Hant: 行程 {trip} 的旅客姓名應該是 {name}。
    zh-Hans: 行程 {trip} 的旅客姓名应该是 {name}。
  test:
    en: The passport says {name}, and {trip} says something else. Make them agree.
    zh-Hant: 護照上寫的是 {name}，跟 {trip} 不一樣，麻煩照護照改。
    zh-Hans: 护照上写的是 {name}，跟 {trip} 不一样，麻烦照护照改。
delayed_flight:
  train:
    en: ["My flight on trip {trip} was delayed. I want compensation.", "{trip} landed hours late. What do I get for that?"]
    zh-Hant: 行程 {trip} 的班機延誤了，我要求補償。
    zh-Hans: 行程 {trip} 的航班延误了，我要求补偿。
  test:
    en: I lost half a day at the gate waiting for {trip}. Surely you owe me something.
    zh-Hant: 為了 {trip} 我在登機門耗了大半天，總該賠點什麼吧。
    zh-Hans: 为了 {trip} 我在登机口耗了大半天，总该赔点什么吧。
bags_and_nights:
  train:
    en: ["Add {bags} more checked bag(s) to trip {trip}, and {nights} more nights to stay {stay}.", "Two things: {nights} extra nights on {stay}, and {bags} extra bag(s) on {trip}."]
    zh-Hant: 行程 {trip} 請加 {bags} 件行李，訂房 {stay} 請加 {nights} 晚。
    zh-Hans: 行程 {trip} 请加 {bags} 件行李，订房 {stay} 请加 {nights} 晚。
  test:
    en: I'm staying longer, so {stay} needs another {nights} nights and {trip} another {bags} bag(s).
    zh-Hant: 這趟會待比較久，{stay} 要多住 {nights} 晚，{trip} 也要多託運 {bags} 件。
    zh-Hans: 这趟会待得久一些，{stay} 要多住 {nights} 晚，{trip} 也要多托运 {bags} 件。
cancelled_flight:
  unseen:
    en: I hear the airline has scrapped the flight for {trip}. If so, I want everything I paid back.
    zh-Hant: 聽說航空公司把 {trip} 的班機停飛了，是的話請全額退費。
    zh-Hans: 听说航空公司把 {trip} 的航班取消了，是的话请全额退费。
missing_reward:
  unseen:
    en: I can't see my loyalty reward for {stay} anywhere. Would you credit it?
    zh-Hant: 我到處都找不到 {stay} 的會員回饋金，可以補給我嗎？
    zh-Hans: 我到处都找不到 {stay} 的会员返现，可以补给我吗？
